"""Where models come from: one file for each source, and the parts that they are built of."""
