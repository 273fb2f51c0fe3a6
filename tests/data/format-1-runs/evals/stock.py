STOCK = {"lamp": 14, "desk": 3, "stool": 27, "shelf": 8}
