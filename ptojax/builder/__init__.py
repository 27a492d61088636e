"""The machine as a program sees it. Every front end issues its instructions through a `CoreBuilder`."""
