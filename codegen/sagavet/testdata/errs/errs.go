// Package errs puts questions to stored errors.
package errs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/sagagen/saga/codegen/sagavet/testdata/errlib"
	"github.com/sagagen/saga/runtime"
)

func use(...any) {}

const prefix = "no "

var (
	ErrNoCustomer = errors.New("not found")
	ErrNoStock    = errors.New(prefix + "stock")
	errNoStock    = fmt.Errorf("no stock")
	ErrForbidden  = errors.New("permission denied")
	ErrUnique     = errors.New("unique")
	ErrAlias      = ErrUnique
	ErrDerived    = fmt.Errorf("%w: %d", ErrUnique, 1)
	ErrListed     = errlib.ErrListed

	region      = "eu"
	ErrRegional = errors.New("closed in " + region)

	ErrFirst, ErrSecond = &numbered{"failed", 1}, &numbered{"failed", 2}
	ErrThird            = &numbered{text: "failed again"}
	ErrValue, ErrEqual  = Open{Status: 1}, Open{Status: 1}
)

type numbered struct {
	text   string
	number int
}

func (e *numbered) Error() string { return e.text }

type base struct{ Region string }

type Open struct {
	base
	Status int
	At     time.Time
	Cause  error
}

type Hollow struct {
	Status int
	reason string
}

type (
	Nested   struct{ Detail struct{ All []error } }
	Skipping struct {
		Token string `json:"-"`
	}
	Code      int
	temporary interface {
		error
		Temporary() bool
	}
)

func (Open) Error() string       { return "open" }
func (*Hollow) Error() string    { return "hollow" }
func (h *Hollow) Reason() string { return h.reason }
func (Nested) Error() string     { return "nested" }
func (Skipping) Error() string   { return "skipping" }
func (Code) Error() string       { return "code" }

type Bank struct{}

//saga:rollback=Refund
func (Bank) Debit(ctx context.Context) error {
	_, err := net.Dial("tcp", "bank")
	use(errlib.IsTimeout(err), err == io.EOF, errors.Is(err, ErrNoCustomer))
	return err
}

func (Bank) Refund(ctx context.Context, cause error) error {
	use(errors.As(cause, new(net.Error))) // want `on a stored error, errors.As to net.Error never matches.*use a concrete type.*\[errors\]`
	use(errors.Is(cause, ErrUnique))
	use(errlib.IsTimeout(runtime.Step(ctx).Forward.Err)) // want `errlib.IsTimeout leads to errors.As to net.Error \(errlib.go:\d+\), which never matches`
	forward := runtime.Step(ctx).Forward
	use(forward.Err == ErrUnique) // want `equality with ErrUnique is never true.*use errors.Is`
	_, err := net.Dial("tcp", "bank")
	use(errlib.IsTimeout(err))
	return nil
}

func Sentinels(ctx runtime.Context, bank BankSteps) {
	err := bank.Debit(ctx)
	use(errors.Is(err, ErrNoCustomer))      // want `errors.Is with errs.ErrNoCustomer also matches errlib.ErrNoCoupon`
	use(errors.Is(err, errlib.ErrNoCoupon)) // want `also matches errs.ErrNoCustomer`
	use(errlib.IsNoCoupon(err))             // want `errlib.IsNoCoupon leads to errors.Is with errlib.ErrNoCoupon .* also matches errs.ErrNoCustomer`
	use(errors.Is(err, ErrNoStock))         // want `also matches errs.errNoStock`
	use(errors.Is(err, ErrForbidden))       // want `also matches fs.ErrPermission`
	use(errors.Is(err, ErrFirst))           // want `also matches errs.ErrSecond`
	use(errors.Is(err, ErrRegional))        // want `depends on "closed in " \+ region`
	use(errors.Is(err, ErrUnique), errors.Is(err, ErrAlias), errors.Is(err, ErrDerived), errors.Is(err, ErrThird), errors.Is(err, ErrValue))
	use(errors.Is(err, runtime.ErrCancelled), errors.Is(err, fs.ErrNotExist), errors.Is(err, Code(3)))
	use(errors.Is(err, ErrNoCustomer)) //sagavet:ignore errors this step never looks for a coupon
}

func IsMethods(ctx runtime.Context, bank BankSteps) {
	err := bank.Debit(ctx)
	use(errlib.IsDeclined(err)) // want `needs errlib.Gateway.Is, and that is not asked once the error has lost response, which is unexported; declare`
	use(errlib.IsExpired(err))  // want `needs errlib.Secret.Is, and that reads code, which is unexported`
	use(errlib.IsListed(err), errlib.IsBusy(err), errors.Is(err, errlib.ErrSlow))
}

func Targets(ctx runtime.Context, bank BankSteps) {
	err := bank.Debit(ctx)
	var hollow *Hollow
	if errors.As(err, &hollow) { // want `errors.As to \*errs.Hollow gives a copy without reason, which is unexported`
		use(hollow.Reason())
	}
	if h, ok := errors.AsType[*Hollow](err); ok { // want `errors.AsType to \*errs.Hollow gives a copy without reason`
		use(h.Status, h.reason)
	}
	if h, ok := errors.AsType[*Hollow](err); ok {
		use(h.Status)
	}
	_, isHollow := errors.AsType[*Hollow](err)
	use(isHollow, errors.As(err, new(*Hollow)))

	use(errors.AsType[temporary](err))    // want `never matches`
	use(errors.AsType[Nested](err))       // want `without Detail.All, which cannot be stored`
	use(errors.AsType[Skipping](err))     // want `without Token, which is tagged json:"-"`
	use(errors.AsType[*net.OpError](err)) // want `without Source, which cannot be stored`
	use(errors.AsType[Code](err))
	use(errors.AsType[*url.Error](err))
	use(errors.AsType[*runtime.WorkflowError](err))
	var open Open
	if errors.As(err, &open) {
		use(open, errlib.IsTimeout(open.Cause)) // want `never matches`
	}
	use(errlib.IsWaived(err))
}

func Identity(ctx runtime.Context, bank BankSteps) {
	err := bank.Debit(ctx)
	use(err != io.EOF)      // want `equality with io.EOF`
	use(err.(*Hollow))      // want `a type assertion to \*Hollow never matches`
	use(os.IsNotExist(err)) // want `os.IsNotExist is never true; use errors.Is with fs.ErrNotExist`
	use(err == nil, err.(interface{ Unwrap() []error }))
	switch err {
	case nil:
	case ErrUnique: // want `equality with ErrUnique`
	}
	switch e := err.(type) {
	case nil:
	case Code: // want `a type assertion to Code`
		use(e)
	}
	use(debitOrRefuse(ctx, bank) == ErrUnique)
	use(runtime.Sleep(ctx, time.Second) == runtime.ErrCancelled, ctx.Err() == runtime.ErrCancelled)
}

func debitOrRefuse(ctx runtime.Context, bank BankSteps) (err error) {
	if ctx.InstanceID() == "" {
		return ErrUnique
	}
	err = bank.Debit(ctx)
	return
}

func validate(ctx runtime.Context) error {
	_, err := strconv.Atoi(ctx.InstanceID())
	return err
}

func Sources(ctx runtime.Context, bank BankSteps) (err error) {
	defer func() { use(errlib.IsTimeout(err)) }() // want `never matches`
	use(errlib.IsTimeout(err))

	err = bank.Debit(ctx)
	use(errlib.IsTransient(1, errlib.Wrap(err)))    // want `errlib.IsTransient → errlib.IsTimeout leads to`
	use(errlib.IsTimeout(errors.Join(io.EOF, err))) // want `never matches`
	use(errlib.IsTimeout(debitOrRefuse(ctx, bank))) // want `never matches`
	use(errlib.IsTimeout(fmt.Errorf("now %v", err)))
	check := func(err error) {
		use(errlib.IsTimeout(err)) // want `never matches`
	}
	check(err)

	_, err = strconv.Atoi("x")
	use(errlib.IsTimeout(err), errlib.IsTimeout(validate(ctx)))
	if err != nil {
		err = bank.Debit(ctx)
		return err
	}
	use(errlib.IsTimeout(err))
	var all []error
	for range 3 {
		use(errlib.IsTimeout(err)) // want `never matches`
		_, err = runtime.Go(ctx, func(ctx runtime.Context) (int, error) { return 0, bank.Debit(ctx) }).Get(ctx)
		all = append(all, err)
	}
	for _, one := range all {
		use(one == ErrUnique) // want `equality`
	}
	return nil
}
