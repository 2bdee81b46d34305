import platformdirs
from torch._inductor.runtime.cache_dir_utils import cache_dir

import disbench
from disbench.training.modes import keep_compiled_code


def test_compiled_code_is_kept_though_torch_has_exported_its_default(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delenv("TORCHINDUCTOR_CACHE_DIR", raising=False)
    cache_dir()
    keep_compiled_code()
    ours = platformdirs.user_cache_dir("disbench-compiled", version=disbench.__version__)
    assert cache_dir() == ours


def test_a_users_own_folder_for_compiled_code_is_respected(monkeypatch, tmp_path):
    chosen = str(tmp_path / "torchinductor_mine")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", chosen)
    keep_compiled_code()
    assert cache_dir() == chosen
