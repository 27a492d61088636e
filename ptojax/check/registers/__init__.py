"""Which bytes a vector function really reads and writes, and what each stored byte is made of, lane by lane."""
