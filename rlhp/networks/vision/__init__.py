"""The layers that encoders of pictures are made of."""
