"""Which benchmark items a training row leaks, as the same item or as a variant.

1. `suite` takes the items apart, and weighs their tokens by their rarity.
2. `candidates` finds the rows that have pairs of a part's rarer stems, or windows of its code.
3. `features` aligns the row's best window with the part, and measures what each side lacks.
4. `grader` gives the chances of both grades, and asks an encoder about what is in doubt.

`matcher` runs these steps. A grade depends on the row and the benchmark alone, so shards can be
cleaned apart, a second pass finds nothing, and repeating a leak cannot hide it.

`overrides` puts a reader's grades in place of the matcher's, and `judge` asks for more of them.
"""
