package main

//go:generate go tool sagagen

import (
	"context"
	"errors"
	"time"

	"github.com/sagagen/saga/runtime"
)

// Trip is the input of a booking.
type Trip struct {
	City       string
	Hotels     []string // in order of preference
	Cents      int64
	CoolingOff time.Duration // how long the traveller may cancel for
}

// Agency has the steps of a booking.
type Agency interface {
	//saga:rollback=Refund retries=5 delay=1m
	Charge(ctx context.Context, cents int64) error
	Refund(ctx context.Context, cents int64) error

	//saga:rollback=Release
	HoldFlight(ctx context.Context, leg string) error
	//saga:rollback=Release
	HoldCar(ctx context.Context, city string) error
	//saga:rollback=Release
	HoldRoom(ctx context.Context, hotel string) error
	// Release undoes a hold of any kind.
	Release(ctx context.Context, what string) error

	//saga:step
	ConfirmRoom(ctx context.Context, hotel string) error
	//saga:step retries=unlimited
	IssueTickets(ctx context.Context, city string) error
	//saga:step
	Mail(ctx context.Context, text string) error
}

// ErrNoHotel fails a trip for which no hotel has confirmed a room.
var ErrNoHotel = errors.New("no hotel has a room")

// Book books a whole trip or none of it, and returns the hotel.
//
//saga:workflow rollback-order=parallel
func Book(ctx runtime.Context, agency AgencySteps, trip Trip) (hotel string, err error) {
	err = runtime.Scope(ctx, func(ctx runtime.Context) (err error) {
		hotel, err = arrange(ctx, agency, trip)
		return err
	})
	if err != nil {
		// Scope has undone everything by now. WithoutCancel lets the mail go out after a cancellation too.
		return "", errors.Join(err, agency.Mail(runtime.WithoutCancel(ctx), "you were refunded"))
	}

	// The point of no return: tickets cannot be taken back, so from here on nothing is undone.
	runtime.Commit(ctx)
	return hotel, agency.IssueTickets(runtime.WithoutCancel(ctx), trip.City)
}

// arrange does all that can still be undone.
func arrange(ctx runtime.Context, agency AgencySteps, trip Trip) (string, error) {
	if err := agency.Charge(ctx, trip.Cents); err != nil {
		return "", err
	}
	flights := runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, err error) {
		if err := agency.HoldFlight(ctx, "to "+trip.City); err != nil {
			return none, err
		}
		return none, agency.HoldFlight(ctx, "from "+trip.City)
	})
	car := runtime.Go(ctx, func(ctx runtime.Context) (none struct{}, err error) {
		return none, agency.HoldCar(ctx, trip.City)
	})
	hotel := runtime.Go(ctx, func(ctx runtime.Context) (string, error) {
		return findHotel(ctx, agency, trip.Hotels)
	})
	if err := runtime.All(ctx, flights, car, hotel); err != nil {
		return "", err
	}
	if err := runtime.Sleep(ctx, trip.CoolingOff); err != nil {
		return "", err
	}
	return hotel.Get(ctx)
}

// findHotel releases the room at a hotel that does not confirm it before it tries the next.
func findHotel(ctx runtime.Context, agency AgencySteps, hotels []string) (string, error) {
	for _, hotel := range hotels {
		err := runtime.Scope(ctx, func(ctx runtime.Context) error {
			if err := agency.HoldRoom(ctx, hotel); err != nil {
				return err
			}
			return agency.ConfirmRoom(ctx, hotel)
		})
		if err == nil || ctx.Err() != nil {
			return hotel, err
		}
	}
	return "", ErrNoHotel
}
