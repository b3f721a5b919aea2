package suite

import (
	"testing"

	"github.com/sagagen/saga/internal/test/rig"
	"github.com/sagagen/saga/runtime"
)

func TestListsFindAnInstanceByTheMetadataThatItHas(t *testing.T) {
	rig.Each(t, func(t *testing.T, r *rig.Rig) {
		a, b, next := r.Plain("A"), r.Plain("B"), r.Call("Next")
		var wf *rig.Workflow
		wf = r.Workflow("W", func(ctx runtime.Context, _ string) (_ string, err error) {
			for err == nil {
				err = runtime.Select(ctx, next.Answer(func(ctx runtime.Context, stage string) (string, error) {
					runtime.SetMetadata(ctx, "stage", stage)
					switch stage {
					case "refused":
						return "", errBoom
					case "carried":
						return "", wf.Continue(ctx, "")
					}
					return "", nil
				}))
				if stage := ctx.Metadata()["stage"]; stage == "packed" {
					_, err = a.Run(ctx)
				} else if stage == "shipped" {
					return b.Run(ctx)
				}
			}
			return "", err
		})
		r.Worker()
		id := wf.Start(runtime.WithMetadata(map[string]string{"stage": "new", "shop": "s"}))
		wantStage := func(want string) {
			t.Helper()
			for _, stage := range []string{"new", "refused", "carried", "packed", "shipped"} {
				page, err := r.Admin().List(r.Ctx, runtime.Filter{Metadata: map[string]string{"stage": stage, "shop": "s"}}, "", 10)
				if r.Must(err); (len(page.Instances) == 1) != (stage == want) {
					t.Fatalf("at the stage %s, a list for %s has %d instances", want, stage, len(page.Instances))
				}
			}
		}
		r.WantError(secondOf(next.Ask(r.Ctx, r.Client(), id, "refused")), errBoom)
		wantStage("new")
		for _, stage := range []string{"carried", "packed", "shipped"} {
			r.Must(secondOf(next.Ask(r.Ctx, r.Client(), id, stage)))
			wantStage(stage)
		}
		r.Result(id)

		r.Must(r.Admin().Restart(r.Ctx, id, runtime.FromStep("A", 1)))
		wantStage("packed")
		r.Must(secondOf(next.Ask(r.Ctx, r.Client(), id, "shipped")))
		r.Result(id)
		r.Must(r.Admin().Restart(r.Ctx, id))
		wantStage("carried")
	})
}
