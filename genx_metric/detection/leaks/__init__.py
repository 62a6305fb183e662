"""Which benchmark items a training row leaks. docs/decontamination.md has the method."""
