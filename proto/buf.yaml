version: v2
lint:
  use: [STANDARD]
breaking:
  # The wire rules alone would let a method or a message be removed.
  use: [FILE]
