"""The `rarewood` command. Commands parse, call and print; they import their workflows late."""
