.PHONY: soak soak-postgres

# First a short run with deliveries lost on purpose, which the checks must notice.
soak: .venv/.dev
	$(BIN)/python -m tests.soak.run --sabotage --operations 4000 --rounds 4
	$(BIN)/python -m tests.soak.run
	$(BIN)/python -m tests.soak.run --tenants

soak-postgres: .venv/.dev
	$(BIN)/python -m tests.soak.on_postgres --tenants
