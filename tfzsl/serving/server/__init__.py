"""`tfzsl serve`: an export behind TF Serving's REST routes, for one machine without Docker."""
