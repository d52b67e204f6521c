"""From what a reader hands over to the numbers that a method trains on. `encoder.Encoder` does all of it."""
