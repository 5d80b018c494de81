.DEFAULT_GOAL := help
.DELETE_ON_ERROR:

include tools/install.mk

VERSION ?= 0.1.0
FUZZTIME ?= 1m
BENCH ?= splice
TEST_TIMEOUT ?= 25m
# The race detector slows tests tenfold, so it skips the crash sweeps and the long scenarios.
RACE_WHOLE := engine/... rewrite store splice catalog
RACE_SOME := Race|Racing|Lease|Writer|Conflict|Spark|TestChanges|TestARestore

# Terraform and OpenTofu both look here without any CLI configuration.
MIRROR ?= $(if $(filter Windows_NT,$(OS)),$(APPDATA)/terraform.d,$(HOME)/.terraform.d)/plugins

EXE := $(if $(filter Windows_NT,$(OS)),.exe)
PROVIDER := bin/terraform-provider-sneeze$(EXE)
INSTALL_DIR = $(MIRROR)/terraform.local/sneeze/sneeze/$(VERSION)/$(shell go env GOOS)_$(shell go env GOARCH)

# The CLI that tests and the demo drive: terraform or tofu from PATH, or else OpenTofu built from source.
BUILT_TOFU := $(TOOLS)/go/tofu$(EXE)
TERRAFORM ?= $(or $(shell command -v terraform || command -v tofu),$(BUILT_TOFU))
NEED_TERRAFORM := $(if $(filter $(BUILT_TOFU),$(TERRAFORM)),.tools/go/tofu$(EXE))

# $(call driving,CLI) is the environment that makes terraform-plugin-testing use that CLI.
# OpenTofu looks for a provider without a source address under its own registry's name.
driving = TF_ACC=1 TF_ACC_TERRAFORM_PATH="$(1)" $(if $(findstring tofu,$(notdir $(1))),$(TOFU_ADDRESS))
TOFU_ADDRESS := TF_ACC_PROVIDER_HOST=registry.opentofu.org TF_ACC_PROVIDER_NAMESPACE=hashicorp

GO_TEST = go test -timeout $(TEST_TIMEOUT) $(TESTARGS)
PYTHON_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.py'))

export CGO_ENABLED := 0
export CHECKPOINT_DISABLE := 1
export SNEEZE_TEST_DATA ?= $(abspath $(wildcard ../shared/data))
# Cached findings hold absolute paths, so a cache shared between checkouts reports on another checkout's files.
export GOLANGCI_LINT_CACHE := $(TOOLS)/lint-cache

.PHONY: help build install demo trial test testrace testacc bench fuzz fmt lint generate check-docs

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/terraform-provider-sneeze
	go build -ldflags '-X main.version=$(VERSION)' -o $(PROVIDER) .

install: build ## Install as terraform.local/sneeze/sneeze, for Terraform and OpenTofu
	mkdir -p "$(INSTALL_DIR)"
	install -m 755 $(PROVIDER) "$(INSTALL_DIR)/terraform-provider-sneeze_v$(VERSION)$(EXE)"

demo: build $(NEED_TERRAFORM) ## Evolve a small local table through real plans and applies (needs only Go)
	go run ./internal/demo -terraform "$(TERRAFORM)" -provider $(PROVIDER)

# The user's text reaches the program through the environment, so that the shell does not read it.
trial: export TRIAL_LOCATION := $(value LOCATION)
trial: export TRIAL_DATABASE := $(value DATABASE)
trial: export TRIAL_WORKGROUP := $(value WORKGROUP)
trial: export TRIAL_RESULTS := $(value RESULTS)
trial: export TRIAL_GRACE := $(value GRACE)
trial: export TRIAL_CONFIRM := $(value CONFIRM)
trial: build $(NEED_TERRAFORM) ## Try each change on real AWS under Athena; needs LOCATION, DATABASE, and WORKGROUP or RESULTS
	go build -o bin/sneeze-trial$(EXE) ./internal/trial
	@exec bin/sneeze-trial$(EXE) -terraform "$(TERRAFORM)" -provider $(PROVIDER) -location "$$TRIAL_LOCATION" \
		-database "$$TRIAL_DATABASE" -workgroup "$$TRIAL_WORKGROUP" -results "$$TRIAL_RESULTS" \
		-confirm "$$TRIAL_CONFIRM" $${TRIAL_GRACE:+-grace "$$TRIAL_GRACE"}

test: $(NEED_TERRAFORM) ## Run the unit and provider tests (needs only Go)
	$(call driving,$(TERRAFORM)) $(GO_TEST) ./...

testrace: ## Run the tests of code that shares memory under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(GO_TEST) -race -skip '^TestAcc' $(addprefix ./internal/,$(RACE_WHOLE))
	CGO_ENABLED=1 $(GO_TEST) -race -run '$(RACE_SOME)' -skip '^TestAcc' ./internal/format/... ./internal/scenarios

testacc: tools ## Test against outside servers and readers, then the provider again under OpenTofu
	SNEEZE_TOOLS="$(TOOLS)" $(call driving,$(TOOLS)/conda/bin/terraform) $(GO_TEST) -run '^TestAcc' ./...
	SNEEZE_TOOLS="$(TOOLS)" $(call driving,$(TOOLS)/conda/bin/tofu) $(GO_TEST) ./internal/provider/...

bench: tools-python tools-iceberg tools-delta ## Time rewrites beside cp, polars and DuckDB; BENCH='all -size 2GB' measures everything
	SNEEZE_TOOLS="$(TOOLS)" go run ./bench $(BENCH)

fuzz: ## Run each fuzz target for FUZZTIME
	@set -e; for file in $$(git grep --untracked -l '^func Fuzz' -- '*_test.go'); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $$file); do \
			echo "$$file: $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) $(TESTARGS) ./$$(dirname $$file); \
		done; \
	done

fmt: tools-lint ## Format the Go and Python sources
	.tools/conda/bin/golangci-lint fmt
	.tools/python/bin/ruff format $(PYTHON_FILES)

lint: tools-lint ## Run go vet, golangci-lint, ruff and mypy
	go vet ./...
	.tools/conda/bin/golangci-lint run --allow-serial-runners
	.tools/python/bin/ruff check $(PYTHON_FILES)
	.tools/python/bin/ruff format --check $(PYTHON_FILES)
	.tools/python/bin/mypy $(PYTHON_FILES)

# tfplugindocs downloads Terraform unless it finds one on PATH. The pinned one also keeps the pages the same everywhere.
TFPLUGINDOCS = PATH="$(TOOLS)/conda/bin:$$PATH" .tools/go/tfplugindocs$(EXE) generate --provider-name sneeze
RENDERED := .tools/rendered-docs
FRESH := .tools/fresh-docs

# $(call regenerate,FOLDER) replaces the pages that are marked as generated, and keeps those written by hand.
# tfplugindocs deletes every guide in its output folder, so it is given a folder of its own.
define regenerate
rm -rf $(RENDERED)
$(TFPLUGINDOCS) --rendered-website-dir $(RENDERED)
grep -rlE '^# generated (by|from) ' $(1) | xargs rm -f
cp -R $(RENDERED)/. $(1)
go run ./internal/docgen $(1)
endef

generate: tools-servers .tools/go/tfplugindocs$(EXE) ## Write the generated pages of docs/
	$(call regenerate,docs)

check-docs: tools-servers .tools/go/tfplugindocs$(EXE) ## Fail if make generate would change a page
	rm -rf $(FRESH)
	cp -R docs $(FRESH)
	$(call regenerate,$(FRESH))
	@diff -ru docs $(FRESH) || { echo "The pages above are stale. Run make generate and commit the result." >&2; exit 1; }
