.PHONY: test-upgrade

# The released commits are listed in versions.py.
test-upgrade: .venv/.dev | $(UV)
	$(OFFLINE_AWS) $(BIN)/pytest -q -n 2 tests/upgrade/slow_*.py
