"""Random programs: how they are drawn (`programs`), what they issue (`script`), what they must give (`model`), and the
ways of running them that must give it (`readings`)."""
