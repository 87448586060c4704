"""The HTML page, the notebook displays and the plots."""
