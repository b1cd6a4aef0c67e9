import os
import pickle
import sys

import cloudpickle
import numpy as np
import pytest

from pytest_leakaudit.core.user_code import is_user_file, pickle_with_code


def test_user_files_are_not_libraries():
    assert is_user_file(__file__)
    assert not any(
        map(is_user_file, [os.__file__, np.__file__, pickle_with_code.__code__.co_filename])
    )


@pytest.mark.parametrize("by_name", [False, True])
def test_the_users_code_goes_by_value_with_its_file_unless_it_is_importable(by_name):
    function = test_user_files_are_not_libraries
    own, library = pickle.loads(pickle_with_code([function, np.mean], lambda *_: by_name))
    assert (own is function, library is np.mean) == (by_name, True)
    assert own.__code__.co_filename == __file__


def test_cloudpickles_registry_is_as_before_even_after_an_error():
    before = cloudpickle.list_registry_pickle_by_value()
    with pytest.raises(TypeError):
        pickle_with_code(sys._getframe())
    assert cloudpickle.list_registry_pickle_by_value() == before
