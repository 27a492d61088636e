"""`Kernel`, which ties a front end's recording function to the readings of its trace."""
