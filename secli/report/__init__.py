"""Tables, plots and pages, from the records of any command."""
