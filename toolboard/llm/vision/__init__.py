"""How images reach a model. An image is either seen or refused, and never dropped.

viewing.py     an entrant's resolution and tiling, and the picture that follows from them
parts.py       messages with images, in the forms that templates and servers take
processor.py   a checkpoint's own processor: the tokens and the pixel values of an image
pixtral.py     that of Mistral's models
"""
