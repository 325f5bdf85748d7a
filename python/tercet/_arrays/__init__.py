"""`tercet.Array`, and the functions of the array API standard.

On a `tercet.Array` a function runs on its device, and its result stays there. On NumPy's arrays
alone it runs on ``backend=``, and returns NumPy's.
"""
