package spark

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Submit launches jobs with spark-submit, in this process's environment. It finds only runs that were started on
// this machine, and takes a job for ended when the command has.
type Submit struct {
	// Command is the program and its first arguments, such as --master.
	Command []string
	Conf    map[string]string
	// Dir gets a folder for each run, with its log, which is removed once the run is seen to succeed. A file in it
	// stays locked for as long as the run goes, so that a dead run is never taken for a live one.
	Dir string
}

const (
	submitPoll = 100 * time.Millisecond
	// stopGrace is how long spark-submit has to take its executors down before it is killed.
	stopGrace = 20 * time.Second
	// supervisor leaves on disk what a later process needs to stop the run and to learn how it ended. It outlasts a
	// signal to its group, so that the run counts as going until the command has gone.
	supervisor = `trap : TERM; echo $$ >pid; (cd work && exec "$@") 3>&-; echo $? >status; rm -rf work`
)

func (Submit) String() string { return "Spark, through spark-submit" }

// Setting implements Configured. As in spark-submit, the last --conf wins, and Conf comes after the command's own.
func (s Submit) Setting(key string) string {
	if value, set := s.Conf[key]; set {
		return value
	}
	for _, word := range slices.Backward(s.Command) {
		if value, set := strings.CutPrefix(strings.TrimPrefix(word, "--conf="), key+"="); set {
			return value
		}
	}
	return ""
}

// Find implements Launcher.
func (s Submit) Find(_ context.Context, id string) (Run, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	run := submitted{filepath.Join(s.Dir, id)}
	if ended, err := run.ended(); ended || err != nil {
		return nil, err
	}
	return run, nil
}

// Start implements Launcher.
func (s Submit) Start(ctx context.Context, job Job) (Run, error) {
	if run, err := s.Find(ctx, job.ID); run != nil || err != nil {
		return run, err
	}
	run := submitted{filepath.Join(s.Dir, job.ID)}
	if err := s.start(job, run); err != nil {
		return nil, fmt.Errorf("starting spark-submit: %w", err)
	}
	return run, nil
}

// Check implements Checker.
func (s Submit) Check(context.Context) error {
	_, err := s.program()
	return err
}

func (s Submit) program() (string, error) {
	program, err := exec.LookPath(s.Command[0])
	if err != nil {
		return "", fmt.Errorf("%w: install Spark, or give the program's path first in spark.submit_command", err)
	}
	return filepath.Abs(program)
}

func (s Submit) start(job Job, run submitted) error {
	program, err := s.program()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(run.dir, 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(run.file("lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if free, err := tryLock(lock); !free {
		return err // With no error, another process has just started the same job.
	}
	if err := run.furnish(job); err != nil {
		return err
	}
	log, err := os.Create(run.file("log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.Command("/bin/sh", slices.Concat([]string{"-c", supervisor, "sneeze", program}, s.arguments(job))...) // The user's command, which must outlive us.
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles, cmd.SysProcAttr = run.dir, log, log, []*os.File{lock}, detached()
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }() // The status is read from its file.
	return nil
}

// arguments leaves out the job's packages if the user has named some, which are then to serve in their place.
func (s Submit) arguments(job Job) []string {
	args := slices.Concat(s.Command[1:], []string{"--name", "sneeze-" + job.ID})
	for _, setting := range settings(job.Conf, s.Conf) {
		args = append(args, "--conf", setting)
	}
	if len(job.Packages) > 0 && s.Conf["spark.jars.packages"] == "" && !slices.Contains(s.Command, "--packages") {
		args = append(args, "--packages", strings.Join(job.Packages, ","))
	}
	if len(job.Files) > 0 {
		args = append(args, "--files", strings.Join(slices.Sorted(maps.Keys(job.Files)), ","))
	}
	args = append(args, scriptName)
	for _, name := range slices.Sorted(maps.Keys(job.Args)) {
		args = append(args, "--"+name, job.Args[name])
	}
	return args
}

// settings lists "key=value" in order, with the user's in place of the job's.
func settings(job, user map[string]string) (list []string) {
	all := map[string]string{}
	maps.Copy(all, job)
	maps.Copy(all, user)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		list = append(list, key+"="+all[key])
	}
	return list
}

type submitted struct{ dir string }

func (r submitted) file(name string) string { return filepath.Join(r.dir, name) }

func (r submitted) String() string { return "spark-submit (its log is " + r.file("log") + ")" }

// furnish replaces what an earlier run left in the folder.
func (r submitted) furnish(job Job) error {
	work := r.file("work")
	errs := []error{os.RemoveAll(r.file("pid")), os.RemoveAll(r.file("status")), os.RemoveAll(work), os.Mkdir(work, 0o700),
		os.WriteFile(filepath.Join(work, scriptName), job.Script, 0o600)}
	for name, path := range job.Files {
		errs = append(errs, copyFile(path, filepath.Join(work, name)))
	}
	return errors.Join(errs...)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o700) // It may be a program.
	if err != nil {
		return err
	}
	_, err = target.ReadFrom(source)
	return errors.Join(err, target.Close())
}

func (r submitted) ended() (bool, error) {
	lock, err := os.Open(r.file("lock"))
	if errors.Is(err, fs.ErrNotExist) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	defer func() { _ = lock.Close() }()
	return tryLock(lock)
}

func (r submitted) Wait(ctx context.Context) error {
	if err := poll(ctx, submitPoll, r.ended); err != nil {
		return err
	}
	switch status, err := r.number("status"); {
	case err != nil:
		return &Failure{Run: r.String(), State: "no exit status"}
	case status != 0:
		return &Failure{Run: r.String(), State: "exit status " + strconv.Itoa(status)}
	}
	return os.RemoveAll(r.dir)
}

// Stop signals the process group only while the lock is held, so the id cannot have gone to another process.
func (r submitted) Stop(ctx context.Context) error {
	asked, deadline := false, time.Now().Add(stopGrace)
	err := poll(ctx, submitPoll, func() (bool, error) {
		if ended, err := r.ended(); ended || err != nil {
			return ended, err
		}
		switch pid, err := r.number("pid"); {
		case err != nil || pid <= 1: // It is only just starting.
		case !asked:
			asked = true
			return false, signalGroup(pid, syscall.SIGTERM)
		case time.Now().After(deadline):
			return false, signalGroup(pid, syscall.SIGKILL)
		}
		return false, nil
	})
	if err != nil {
		return fmt.Errorf("stopping %s: %w", r, err)
	}
	return os.RemoveAll(r.dir)
}

func (r submitted) number(name string) (int, error) {
	text, err := os.ReadFile(r.file(name))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}
