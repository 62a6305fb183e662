"""What torch raises for a device that is absent, misspelled or full, in GenX's words."""

from genx_metric.errors import EncoderError

DEVICE_FAULTS = (RuntimeError, AssertionError, ImportError)


def gist(error: Exception) -> str:
    """The first sentence of torch's message. The rest is advice on debugging kernels."""
    return str(error).partition("\n")[0].partition(". ")[0].rstrip(".") + "."


def device_error(device: str, error: Exception) -> EncoderError:
    """The error for an encoder that failed on a device."""
    return EncoderError(
        f"Cannot encode on the device {device!r}: {gist(error)} "
        'Choose a device that is there and has room, or pass device="cpu" (--device cpu).'
    )


def check_device(device: str) -> None:
    """Refuse now a device that torch cannot use."""
    if device == "cpu":
        return
    import torch

    try:
        torch.empty(0, device=device)
    except DEVICE_FAULTS as error:
        raise device_error(device, error) from error
