"""What a session's bill was made of, and why.

`ledger` has an entry for each turn. `simulator` bills the turns again with other effects, which is how
`shadow` credits a lever and how `compactions` prices a compaction.
"""
