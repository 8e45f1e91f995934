"""What a stored reward's weights mean depends on these, in TensorFlow and in NumPy alike."""

# In the progress form, a state's level counts this much a step beside its change: about equal over a clip.
LEVEL_WEIGHT = 1 / 25
ENDING_GAIN = 10  # an end comes once in a clip, and may outweigh all its other steps
# A trained policy's actions vary by about a third of their range, so this puts them on a par with the states.
SPARSE_ACTION_GAIN = 3
DIP_WIDTH, DIP_DEPTH = 0.12, 3.0  # the width is in deviations; the depth gives the term a deviation near 1
CHANGE_GAIN = 15.0  # a clip counts a level at every step, and a change only once
LEAK = 0.01  # of the hidden layers' leaky ReLU
