package server

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Cache returns the folder that programs are installed in. scripts/test uses the same one.
func Cache() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "saga"), err
}

// install returns the folder called name in the cache, first installing a package from conda-forge there unless it
// already has the program.
func install(ctx context.Context, name, pkg, program string) (string, error) {
	cache, err := Cache()
	if err != nil {
		return "", err
	}
	return installAt(ctx, filepath.Join(cache, name), pkg, program)
}

func installAt(ctx context.Context, prefix, pkg, program string) (string, error) {
	if _, err := os.Stat(filepath.Join(prefix, "bin", program)); err == nil {
		return prefix, nil
	}
	for _, tool := range []string{"micromamba", "mamba", "conda"} {
		if _, err := exec.LookPath(tool); err != nil {
			continue
		}
		fmt.Fprintf(os.Stderr, "installing %s from conda-forge into %s\n", pkg, prefix)
		if err := os.RemoveAll(prefix); err != nil {
			return "", err
		}
		err := run(exec.CommandContext(ctx, tool, "create", "--yes", "--quiet", "--prefix", prefix,
			"--override-channels", "--channel", "conda-forge", pkg))
		if err != nil {
			_ = os.RemoveAll(prefix) // or the next run might take half an installation for a whole one
			return "", err
		}
		return prefix, nil
	}
	return "", fmt.Errorf("%s is not in %s, and there is no micromamba, mamba or conda to install it with", program, prefix)
}

// run runs a command, and shows its output only if it fails.
func run(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, out)
	}
	return nil
}
