"""Lab Streaming Layer: how far it reaches, finding streams, and receiving and sending them."""
