//go:build !unix

package main

import "os/exec"

// detach leaves Terraform on the console: Windows cannot send it an interrupt, so it needs the user's own Ctrl-C.
func detach(*exec.Cmd) {}
