// Package copied passes messages by value. go vet objects to that, but it works where encoding/json could store them.
package copied

import (
	"github.com/sagagen/saga/runtime"
	pb "github.com/sagagen/saga/scratch/proto"
)

//saga:event
type Sold = pb.Line

//saga:event
type Swiped pb.Card

//saga:workflow events=Sold,Swiped
func Sell(ctx runtime.Context) (int64, error) {
	sold, err := WaitForSold(ctx)
	return sold.Cents, err
}
