"""The terms that rlhp makes by itself. There are tens of thousands, so they are computed by the family."""
