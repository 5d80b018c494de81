// Peak takes a file and a command. It runs the command, and adds to the file its peak memory as the system counts it.
// It is a program of its own so that it starts at once, since Terraform starts it with each provider.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("name a file and a command")
	}
	cmd := exec.CommandContext(context.Background(), os.Args[2], os.Args[3:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	usage, _ := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	old, _ := os.ReadFile(os.Args[1]) // The first run finds none.
	if err := os.WriteFile(os.Args[1], fmt.Appendln(old, usage.Maxrss), 0o600); err != nil {
		log.Fatal(err)
	}
}
