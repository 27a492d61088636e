"""What the parts of a sweep share: the interface of a sweep, its inputs and arrays, the comparison and the counts."""
