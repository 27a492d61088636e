"""What a chip demands of each family of instructions beyond what gives them a meaning. Only `check` applies these."""
