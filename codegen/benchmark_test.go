package codegen

import (
	"bytes"
	"fmt"
	"testing"
)

// BenchmarkGenerate measures a whole run, the go command included, on one type with many steps. Each has a payload type
// and a rollback of its own, and there is a workflow for every ten.
func BenchmarkGenerate(b *testing.B) {
	for _, steps := range []int{200, 2000} {
		b.Run(fmt.Sprintf("steps=%d", steps), func(b *testing.B) {
			source := []byte("package bank\nimport (\"context\"; \"time\"; \"github.com/sagagen/saga/runtime\")\ntype Bank struct{}\n")
			for i := range steps {
				source = fmt.Appendf(source, `
type Payload%[1]d struct { ID string; At time.Time }

//saga:step retries=3
//saga:rollback=Undo%[1]d
func (*Bank) Do%[1]d(ctx context.Context, p Payload%[1]d) (Payload%[1]d, error) { return p, nil }
func (*Bank) Undo%[1]d(ctx context.Context, p Payload%[1]d, out *Payload%[1]d) error { return nil }
`, i)
				if i%10 == 0 {
					source = fmt.Appendf(source, "\n//saga:workflow\nfunc Flow%d(ctx runtime.Context, bank BankSteps) error { return nil }\n", i)
				}
			}
			m := newModule(b)
			m.write(b, "bank/bank.go", string(source))

			var files []File
			for b.Loop() {
				files = generateFiles(b, Config{Dir: m.path("bank")})
			}
			if got := bytes.Count(files[0].Content, []byte("gen.Undo(")); got != steps {
				b.Fatalf("%d rollbacks were generated", got)
			}
		})
	}
}
