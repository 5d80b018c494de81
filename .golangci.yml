version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - godox
    - nolintlint
    - unconvert
    - usestdlibvars
  settings:
    depguard:
      rules:
        pure:
          files: ["**/internal/schema/*.go", "**/internal/evolution/*.go", "!$test"]
          deny:
            - { pkg: github.com/hashicorp, desc: planning knows nothing of Terraform }
            - { pkg: github.com/aws, desc: planning knows nothing of AWS }
            - { pkg: os, desc: planning does no I/O }
            - { pkg: net/http, desc: planning does no I/O }
        framework:
          files: ["**/internal/**/*.go", "!**/internal/resources/**", "!**/internal/provider/**", "!$test"]
          deny:
            - pkg: github.com/hashicorp/terraform-plugin-framework
              desc: only internal/resources and internal/provider speak Terraform
        formats:
          files: ["**/internal/format/**/*.go", "!$test"]
          deny:
            - { pkg: terraform.local/sneeze/internal/engine, desc: "the engine calls the formats, and never the reverse" }
            - { pkg: terraform.local/sneeze/internal/backup, desc: the engine takes backups }
            - { pkg: terraform.local/sneeze/internal/rewrite, desc: the engine stages files }
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^evolution\.(PlanCreate|PlanUpdate|SamePlan|Plan\.Confirm)$
          msg: a format is given its plan by the engine
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - { linters: [forbidigo], path-except: ^internal/format/ }
      - { linters: [forbidigo], path: _test\.go$ }

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
