package secure

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
)

func config(t *testing.T, secret string) *tls.Config {
	c, err := Config(secret)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// shake returns the outcome of a handshake at each end.
func shake(t *testing.T, client, server *tls.Config) (clientErr, serverErr error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			err = tls.Server(conn, server).HandshakeContext(t.Context())
		}
		served <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	return tls.Client(conn, client).HandshakeContext(t.Context()), <-served
}

func TestTheSameSecretIsAllThatBothEndsNeed(t *testing.T) {
	if err := errors.Join(shake(t, config(t, "one"), config(t, "one"))); err != nil {
		t.Error(err)
	}
}

func TestAClientRefusesAServerWithAnotherSecret(t *testing.T) {
	if err, _ := shake(t, config(t, "one"), config(t, "two")); !errors.Is(err, ErrOtherSecret) {
		t.Errorf("got %v", err)
	}
}

func TestAServerAdmitsOnlyTheHolderOfTheKey(t *testing.T) {
	server, other := config(t, "one"), config(t, "two").Certificates[0]
	for name, certificates := range map[string][]tls.Certificate{
		"no certificate":                  nil,
		"another secret":                  {other},
		"the certificate without its key": {{Certificate: server.Certificates[0].Certificate, PrivateKey: other.PrivateKey}},
	} {
		clientErr, err := shake(t, &tls.Config{InsecureSkipVerify: true, Certificates: certificates}, server)
		if clientErr != nil || err == nil {
			t.Errorf("%s: the client got %v, and the server %v", name, clientErr, err)
		}
	}
}
