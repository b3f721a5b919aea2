package main

import (
	"os"
	"os/exec"
	"testing"
)

const asProgram = "SAGA_EXAMPLE_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

func TestRefundsOnceHoweverOftenItIsRun(t *testing.T) {
	const result = `instance "payment-1" errored: bob's bank is down (rolled back)` + "\n"
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for _, want := range []string{"debit alice 2500\nrefund alice 2500\n" + result, result} {
		cmd := exec.CommandContext(t.Context(), self)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), asProgram+"=1"), t.Output()
		if got, err := cmd.Output(); err != nil || string(got) != want {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	}
}
