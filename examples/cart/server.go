package main

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"time"

	"github.com/sagagen/saga/runtime"
)

// patience is how long a request waits for its reply. The call goes on after that.
const patience = 30 * time.Second

// server keeps nothing itself, so any number of them can run.
type server struct {
	carts  ShopClient
	secret string // shared with the payment providers
}

func newServer(client runtime.Client, secret string) http.Handler {
	s, mux := server{NewShopClient(client), secret}, http.NewServeMux()
	mux.HandleFunc("GET /carts/{customer}", s.show)
	mux.HandleFunc("POST /carts/{customer}/items", s.addItem)
	mux.HandleFunc("POST /carts/{customer}/checkout", s.checkOut)
	mux.HandleFunc("POST /webhook", s.webhook)
	return http.MaxBytesHandler(mux, 1<<16)
}

// cartOf trusts the path. A real shop takes the customer from the session.
func (s server) cartOf(r *http.Request) ShopInstance {
	return s.carts.Get("cart-" + r.PathValue("customer"))
}

func (s server) show(w http.ResponseWriter, r *http.Request) {
	cart, err := s.cartOf(r).Cart(r.Context())
	respond(w, cart, err)
}

func (s server) addItem(w http.ResponseWriter, r *http.Request) {
	var item AddItem
	if decode(w, r, &item) {
		call(w, r, func(ctx context.Context, id runtime.SendOption) (Cart, error) {
			return s.cartOf(r).CallAddItem(ctx, item, id, OrStartShop())
		})
	}
}

func (s server) checkOut(w http.ResponseWriter, r *http.Request) {
	call(w, r, func(ctx context.Context, id runtime.SendOption) (Cart, error) {
		return s.cartOf(r).CallCheckout(ctx, Checkout{}, id)
	})
}

func (s server) webhook(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+s.secret)) != 1 {
		http.Error(w, "the secret is wrong", http.StatusUnauthorized)
		return
	}
	var verdict Settled
	if !decode(w, r, &verdict) {
		return
	}
	// If the cart has ended without this verdict, the payment has been voided, and the provider need not try again.
	err := s.carts.Get(verdict.Cart).SendSettled(r.Context(), verdict, runtime.WithID(verdict.Payment))
	if err != nil && !errors.Is(err, runtime.ErrFinished) {
		fail(w, err)
	}
}

// call gives a call the request's idempotency key as its id. A repeat of the request then gets the first reply, and runs nothing.
func call(w http.ResponseWriter, r *http.Request, f func(context.Context, runtime.SendOption) (Cart, error)) {
	key := r.Header.Get("Idempotency-Key")
	if key == "" {
		http.Error(w, "the header Idempotency-Key is missing", http.StatusBadRequest)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	cart, err := f(ctx, runtime.WithID(key))
	respond(w, cart, err)
}

func decode(w http.ResponseWriter, r *http.Request, body any) bool {
	err := json.NewDecoder(r.Body).Decode(body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
	return err == nil
}

func respond(w http.ResponseWriter, cart Cart, err error) {
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(cart) // it fails only if the customer has gone
}

// fail answers with a 4xx if the request is known to have failed, and with a 503 if it may yet succeed.
func fail(w http.ResponseWriter, err error) {
	refusal, isRefused := errors.AsType[*runtime.CallError](err)
	switch {
	case errors.Is(err, ErrNotPaid):
		http.Error(w, ErrNotPaid.Error(), http.StatusPaymentRequired)
	case isRefused:
		http.Error(w, refusal.Err.Error(), http.StatusConflict)
	case errors.Is(err, runtime.ErrInvalid):
		http.Error(w, err.Error(), http.StatusBadRequest)
	case errors.Is(err, runtime.ErrNotFound):
		http.Error(w, "there is no such cart", http.StatusNotFound)
	case errors.Is(err, runtime.ErrFinished):
		http.Error(w, "the cart has been closed", http.StatusGone)
	default:
		log.Print(err)
		http.Error(w, "there is no answer yet; repeat the request with the same key", http.StatusServiceUnavailable)
	}
}
