"""The exact methods. Each reads one kind of structure, and `order.py` lists them."""
