// Command trial takes small tables in a user's AWS account through each kind of change while Athena queries them,
// reports which promises held, and removes what it made. It is a program of its own, so that the provider does not
// link Athena's SDK.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"terraform.local/sneeze/internal/store"
)

const usage = "make trial LOCATION=s3://bucket/prefix DATABASE=name, with WORKGROUP=name or RESULTS=s3://bucket/prefix"

type options struct {
	location, database  string
	workgroup, results  string
	grace               time.Duration
	confirm             string
	terraform, provider string
}

func main() {
	// The signals stay caught until the end, so that neither a second Ctrl-C nor a closed pipe stops the clean-up.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGPIPE)
	err := command(ctx, os.Args[1:], os.Stdin, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "trial:", err)
		os.Exit(1)
	}
}

func command(ctx context.Context, args []string, in io.Reader, out io.Writer) error {
	o, err := parseOptions(args)
	if err != nil {
		return err
	}
	t, err := newTrial(ctx, o, out)
	if err != nil {
		return err
	}
	t.announce()
	if o.confirm != "yes" {
		t.printf("Type yes to start: ")
		if !readsYes(ctx, in) {
			return errors.New("not started, and nothing was made: answer yes, or set CONFIRM=yes")
		}
	}
	return t.run(ctx)
}

func readsYes(ctx context.Context, in io.Reader) bool {
	lines := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(in).ReadString('\n') // An input that ends early is no yes.
		lines <- line
	}()
	select {
	case line := <-lines:
		return strings.EqualFold(strings.TrimSpace(line), "yes")
	case <-ctx.Done():
		return false
	}
}

func parseOptions(args []string) (options, error) {
	var o options
	flags := flag.NewFlagSet("trial", flag.ContinueOnError)
	flags.StringVar(&o.location, "location", "", "the bucket or prefix under which the trial makes a prefix of its own")
	flags.StringVar(&o.database, "database", "", "the Glue database, which must exist")
	flags.StringVar(&o.workgroup, "workgroup", "", "the Athena workgroup")
	flags.StringVar(&o.results, "results", "", "where Athena writes results, if the workgroup does not say")
	flags.DurationVar(&o.grace, "grace", 30*time.Second, "reader_grace, which must be longer than any query")
	flags.StringVar(&o.confirm, "confirm", "", "yes, to start without asking")
	flags.StringVar(&o.terraform, "terraform", "terraform", "the terraform or tofu program")
	flags.StringVar(&o.provider, "provider", "bin/terraform-provider-sneeze", "the built provider")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.database = strings.ToLower(strings.TrimSpace(o.database))
	o.workgroup = strings.TrimSpace(o.workgroup)
	if flags.NArg() > 0 || o.location == "" || o.database == "" || o.workgroup == "" && o.results == "" {
		return o, errors.New("say where to run: " + usage)
	}
	if o.grace <= 0 {
		return o, errors.New("GRACE must be longer than a query takes, such as 30s")
	}
	var err error
	if o.location, err = s3Location(o.location); err != nil {
		return o, fmt.Errorf("LOCATION: %w", err)
	}
	if o.results != "" {
		if o.results, err = s3Location(o.results); err != nil {
			return o, fmt.Errorf("RESULTS: %w", err)
		}
	}
	if o.terraform, err = exec.LookPath(o.terraform); err != nil {
		return o, err
	}
	o.terraform, err = filepath.Abs(o.terraform) // It runs in another folder.
	return o, err
}

// s3Location also takes a bucket or a prefix with no scheme.
func s3Location(text string) (string, error) {
	text = strings.TrimSpace(text)
	if !strings.Contains(text, ":") {
		text = "s3://" + text
	}
	location, err := store.Clean(text)
	if err != nil || !store.IsS3(location) || !store.Within(location, store.Root(location)) {
		return "", errors.New(`write it as s3://bucket or s3://bucket/prefix, with no credentials and no ".."`)
	}
	return location, nil
}
