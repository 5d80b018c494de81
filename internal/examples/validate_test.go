package examples_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/sneeze/internal/testkit/tfcli"
)

// configurations gives the text of every example by its folder, without what a run by hand may have left there.
func configurations(t *testing.T) map[string]string {
	folders := map[string]string{}
	check(t, fs.WalkDir(os.DirFS(root), "examples", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err == nil && entry.Name() == ".terraform":
			return fs.SkipDir
		case strings.HasSuffix(name, ".tf") && !strings.HasPrefix(path.Base(name), "import-"):
			folders[path.Dir(name)] += source(t, name)
		}
		return err
	}))
	return folders
}

var variable = regexp.MustCompile(`(?ms)^variable "(\w+)" \{(.*?)^\}`)

// Each example is a module of one configuration, so that one start of the provider checks them all.
func TestAccExamplesValidate(t *testing.T) {
	t.Parallel()
	s, modules := newShell(t), ""
	folders := configurations(t)
	for _, folder := range slices.Sorted(maps.Keys(folders)) {
		text := folders[folder]
		s.write("formatted/"+folder+"/main.tf", text)
		if strings.Contains(text, "hashicorp/aws") {
			t.Logf("%s needs the AWS provider, so only its syntax and layout are checked here", folder)
			continue
		}
		if !strings.Contains(text, "required_providers") {
			text += tfcli.Requirements
		}
		s.write(folder+"/main.tf", text)
		if path.Base(folder) == "module" { // Its neighbours call it.
			continue
		}
		modules += "module \"" + strings.ReplaceAll(folder, "/", "_") + "\" {\nsource = \"./" + folder + "\"\n"
		for _, v := range variable.FindAllStringSubmatch(text, -1) {
			if !strings.Contains(v[2], "default") {
				modules += v[1] + " = timestamp()\n" // Which is unknown to validate.
			}
		}
		modules += "}\n"
	}
	for _, pattern := range []string{"examples/*/*.csv", "examples/*/tables/*.yaml"} {
		for _, name := range must(fs.Glob(os.DirFS(root), pattern))(t) {
			s.write(name, source(t, name))
		}
	}
	s.write("main.tf", tfcli.Requirements+modules)
	s.write("find.tfquery.hcl", source(t, "examples/list-resources/sneeze_table/list-resource.tfquery.hcl"))
	s.run(0, "terraform fmt -check -diff -recursive formatted")
	s.run(0, "terraform init && terraform validate -query", "The configuration is valid.")
}

// The services that read these files cannot be run here, so this is as far as they are checked.
func TestAccServiceFilesParse(t *testing.T) {
	t.Parallel()
	s := shellAt(t, t.TempDir(), "terraform")
	for name, key := range map[string]string{
		"examples/atlantis/atlantis.yaml": "projects", "examples/atlantis/server/repos.yaml": "policy_sets",
		"examples/drift/drift.yml": "schedule", ".github/workflows/test.yml": "jobs", ".github/workflows/release.yml": "jobs",
	} {
		s.write("file.yaml", source(t, name))
		s.run(0, "conftest parse file.yaml", `"`+key+`": `)
	}
}

func TestAccImportExamplesPlan(t *testing.T) {
	t.Parallel()
	const folder = "examples/resources/sneeze_table/"
	s, lake := newShell(t), newCloud(t)
	lake.crawl("orders", "id bigint, amount decimal(10,3), address struct<city:string,zip:string>, email string")
	s.write("main.tf", tfcli.Requirements+lake.providerFile()+source(t, folder+"resource.tf"))
	s.run(0, "terraform init")
	for _, name := range []string{"import-by-identity.tf", "import-by-string-id.tf"} {
		s.write("import.tf", source(t, folder+name))
		s.run(0, "terraform plan", "1 to import, 0 to add, 1 to change", "rename address.zip -> address.postcode", "drop email: string")
	}
	s.run(0, "rm import.tf\n"+source(t, folder+"import.sh"), "Import successful")
}

var promised = regexp.MustCompile(`^# Result: (.+)\noutput "(\w+)"`)

func TestAccFunctionExamplesGiveWhatTheySay(t *testing.T) {
	t.Parallel()
	s, config := newShell(t), tfcli.Requirements
	type output struct{ Value []string }
	got, want := map[string]output{}, map[string]output{}
	for _, name := range must(fs.Glob(os.DirFS(root), "examples/functions/*/function.tf"))(t) {
		var o output
		match := promised.FindStringSubmatch(source(t, name))
		equal(t, name+" starts with its result", match != nil, true)
		check(t, json.Unmarshal([]byte(match[1]), &o.Value))
		want[match[2]], config = o, config+source(t, name)
	}
	s.write("main.tf", config)
	s.run(0, "terraform init && terraform apply")
	check(t, json.Unmarshal([]byte(s.run(0, "terraform output -json")), &got))
	equal(t, "the outputs", got, want)
}
