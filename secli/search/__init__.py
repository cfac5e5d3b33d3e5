"""Architecture search: the space, the controller, and short trainings that score candidates."""
