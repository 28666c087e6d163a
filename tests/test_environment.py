import subprocess
import sys

WITHOUT_KERAS = """
import sys
from olai.environment import without_keras
with without_keras():
    import tensorflow as tf
    import olai.training.trainer
assert "keras" not in sys.modules
assert tf.keras.layers.LSTM(2)(tf.zeros([1, 3, 4])).shape == (1, 2)
"""


def test_tensorflow_is_imported_without_keras_and_a_users_own_code_still_finds_it():
    done = subprocess.run([sys.executable, "-c", WITHOUT_KERAS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
