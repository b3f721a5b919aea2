// Driver starts instances under the old code of every edit, deploys the edited code and then the code that heals them, and
// prints what it saw as JSON. Its arguments are sqlite or mysql, and the database. It judges nothing.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"log"
	"log/slog"
	"os"
	"slices"
	"time"

	"example.com/deploy/witness"
	"github.com/sagagen/saga/runtime"
	"github.com/sagagen/saga/runtime/sagatest"
	"github.com/sagagen/saga/store"
	"github.com/sagagen/saga/store/mysql"
	"github.com/sagagen/saga/store/sqlite"
)

// The versions, in the order of their deployment.
const (
	old = iota
	edited
	healed
)

// registrations register the workflows of each version.
type registrations [3]func(*runtime.Worker)

// An edit is three versions of the package shop. The test writes the variable edits.
type edit struct {
	name           string
	register       registrations
	paths          [3]string // the import path of each version's copy
	start, approve func(context.Context, runtime.Client, string) error
	waitsFor       string // what instances lack under the edited code, if they wait and are not stuck
}

// An instance is one scenario of one edit, and what was seen of it.
type instance struct {
	edit         edit
	id, scenario string
	history      []byte
	earlier      int // how many attempts there were before the present version

	Outcomes [3]outcome // by version
	Attempts []witness.Attempt
}

// An outcome is how an instance fared under one version.
type outcome struct {
	Replay   string // its error, for the history that the old code left
	Status   runtime.Status
	Err      string
	Attempts int // how many there were under this version
}

type driver struct {
	ctx       context.Context
	store     *store.Store
	admin     *runtime.Admin
	instances []*instance
	deadline  time.Time // for the present version
}

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 8*time.Minute)
	defer cancel()
	d := &driver{ctx: ctx}
	var err error
	if os.Args[1] == "mysql" {
		d.store, err = mysql.Open(ctx, os.Args[2])
	} else {
		d.store, err = sqlite.Open(ctx, os.Args[2])
	}
	must(err)
	d.admin = runtime.NewAdmin(d.store)

	d.runOldCode()
	witness.Release()
	d.deploy(edited)
	d.deploy(healed)

	seen := map[string]map[string]*instance{}
	for _, i := range d.instances {
		if seen[i.edit.name] == nil {
			seen[i.edit.name] = map[string]*instance{}
		}
		i.Attempts, seen[i.edit.name][i.scenario] = witness.Attempts(i.id), i
	}
	must(json.NewEncoder(os.Stdout).Encode(seen))
	must(d.store.Close())
}

// runOldCode leaves each instance where its scenario says, with its approval sent.
func (d *driver) runOldCode() {
	stop := d.startWorker(old)
	client := d.admin.Client()
	for _, e := range edits {
		for _, scenario := range []string{witness.Waits, witness.WaitsAndFails, witness.RetriesAStep, witness.RetriesAnUndo} {
			i := &instance{edit: e, id: e.name + "/" + scenario, scenario: scenario}
			d.instances = append(d.instances, i)
			must(e.start(d.ctx, client, i.id))
			if scenario == witness.RetriesAnUndo {
				must(e.approve(d.ctx, client, i.id))
			}
		}
	}
	for _, i := range d.instances {
		d.await(i, func(runtime.Instance) bool {
			switch i.scenario {
			case witness.RetriesAnUndo:
				return witness.IsHeld(i.id)
			case witness.RetriesAStep:
				return witness.IsHeld(i.id) && d.hasRecorded(i, runtime.EventReceived)
			}
			return d.hasRecorded(i, runtime.WaitStarted) && d.hasRecorded(i, runtime.EventReceived)
		})
	}
	stop()

	for _, i := range d.instances {
		if i.scenario != witness.RetriesAnUndo {
			must(i.edit.approve(d.ctx, client, i.id))
		}
		var err error
		i.history, err = d.admin.Export(d.ctx, i.id)
		must(err)
	}
}

func (d *driver) hasRecorded(i *instance, kind runtime.EventKind) bool {
	history, err := d.admin.Client().History(d.ctx, i.id)
	must(err)
	return slices.ContainsFunc(history, func(e runtime.HistoryEvent) bool { return e.Kind == kind })
}

// hasJustRecovered reports whether the worker stopped in the middle of trying a stuck instance again. A checkpoint that does
// not fit shows only when the handler runs, so each try records a recovery first, and the instance is running until it fails.
func (d *driver) hasJustRecovered(i *instance) bool {
	history, err := d.admin.Client().History(d.ctx, i.id)
	must(err)
	return history[len(history)-1].Kind == runtime.WorkflowRecovered
}

// waitsInVain reports whether an instance has got as far as it can without what the edit has taken from it.
func (d *driver) waitsInVain(i *instance) bool {
	if i.edit.waitsFor != "their queue" {
		return i.edit.waitsFor != "" // no worker will touch it
	}
	history, err := d.admin.Client().History(d.ctx, i.id)
	must(err)
	history = slices.DeleteFunc(history, func(e runtime.HistoryEvent) bool { return e.Kind == runtime.EventReceived })
	return history[len(history)-1].Kind == runtime.AttemptOffered
}

// deploy runs one version of every edit until each instance has ended or is stuck.
func (d *driver) deploy(version int) {
	for _, i := range d.instances {
		// A history names the Go type of a checkpoint. In a real deployment every version of it has the same import path.
		history := bytes.ReplaceAll(i.history, []byte(i.edit.paths[old]), []byte(i.edit.paths[version]))
		i.Outcomes[version].Replay = text(sagatest.Replay(history, i.edit.register[version]))
		i.earlier = len(witness.Attempts(i.id))
		if d.describe(i).Status == runtime.StatusStuck {
			must(d.admin.Resume(d.ctx, i.id))
		}
	}
	stop := d.startWorker(version)
	settled := map[*instance]runtime.Instance{}
	for _, i := range d.instances {
		settled[i] = d.await(i, func(now runtime.Instance) bool {
			hasEnded := now.Status == runtime.StatusComplete || now.Status == runtime.StatusErrored
			return hasEnded || version == edited && (now.Status == runtime.StatusStuck || d.waitsInVain(i))
		})
	}
	stop()
	for _, i := range d.instances {
		now := d.describe(i)
		if settled[i].Status == runtime.StatusStuck && d.hasJustRecovered(i) {
			now = settled[i]
		}
		i.Outcomes[version].Status, i.Outcomes[version].Err = now.Status, text(now.Err)
		i.Outcomes[version].Attempts = len(witness.Attempts(i.id)) - i.earlier
	}
}

func (d *driver) startWorker(version int) (stop func()) {
	d.deadline = time.Now().Add(90 * time.Second)
	// Pinned runs are healed by the return of their version.
	w := runtime.NewWorker(d.store, runtime.WithVersion([]string{old: "v1", edited: "v2", healed: "v1"}[version]),
		runtime.WithLogger(slog.New(slog.DiscardHandler)), runtime.WithDrain(100*time.Millisecond), runtime.WithMaxRunningAttempts(1000))
	for _, e := range edits {
		e.register[version](w)
	}
	ctx, cancel := context.WithCancel(d.ctx)
	stopped := make(chan error)
	go func() { stopped <- w.Run(ctx) }()
	return func() {
		cancel()
		must(<-stopped)
	}
}

func (d *driver) describe(i *instance) runtime.Instance {
	now, err := d.admin.Client().Describe(d.ctx, i.id)
	must(err)
	return now
}

// await polls, since a client is not told when an instance becomes stuck. It returns the last thing that it saw.
func (d *driver) await(i *instance, holds func(runtime.Instance) bool) runtime.Instance {
	ticks := time.Tick(20 * time.Millisecond)
	now := d.describe(i)
	for ; !holds(now); now = d.describe(i) {
		if (<-ticks).After(d.deadline) {
			log.Printf("gave up waiting for %s, which is %s: %v", i.id, now.Status, now.Err)
			break
		}
	}
	return now
}

func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
