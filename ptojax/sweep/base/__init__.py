"""What all the parts of a sweep share: how a sweep looks to them, its inputs, the comparison and the counts."""
