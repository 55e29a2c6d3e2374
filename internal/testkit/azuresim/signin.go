package azuresim

import (
	"fmt"
	"html"
	"net/http"
	"slices"
	"strings"
)

// TokenPrefix starts every token that a Sim issues, as it does a real one.
const TokenPrefix = "eyJ"

// accessToken is the kind of Entra ID's tokens. The kind of AWS's is their algorithm and audience.
const accessToken = "access"

func (s *Sim) issue(kind string) string {
	s.serial++
	token := fmt.Sprintf("%smade.up.%d", TokenPrefix, s.serial)
	s.issued[token] = kind
	return token
}

func stsError(status int, code, message string) reply {
	return reply{status: status, body: fmt.Sprintf("<ErrorResponse><Error><Type>Sender</Type><Code>%s</Code><Message>%s</Message></Error></ErrorResponse>",
		code, html.EscapeString(message))}
}

func (s *Sim) webIdentityToken(r request) reply {
	algorithm, audience := r.PostFormValue("SigningAlgorithm"), r.PostFormValue("Audience.member.1")
	switch {
	case !strings.Contains(r.Header.Get("Authorization"), "/sts/aws4_request"):
		return stsError(http.StatusForbidden, "MissingAuthenticationToken", "The request is not signed.")
	case r.PostFormValue("Action") != string(GetWebIdentityToken):
		return stsError(http.StatusBadRequest, "InvalidAction", "The action is not known.")
	case audience == "" || algorithm != "RS256" && algorithm != "ES384":
		return stsError(http.StatusBadRequest, "ValidationError", "An audience and a signing algorithm are required.")
	}
	return reply{status: http.StatusOK, body: "<GetWebIdentityTokenResponse><GetWebIdentityTokenResult><WebIdentityToken>" +
		s.issue(algorithm+" "+audience) + "</WebIdentityToken></GetWebIdentityTokenResult></GetWebIdentityTokenResponse>"}
}

func entraError(status int, code, message string) reply {
	return reply{status: status, body: map[string]string{"error": "invalid_client", "error_description": code + ": " + message + "\r\nTrace ID: made-up"}}
}

var noSuchTenant = entraError(http.StatusBadRequest, "AADSTS90002", "The tenant was not found.")

func (s *Sim) discoverTenant(r request) reply {
	if r.names[0] != TenantID {
		return noSuchTenant
	}
	base := "https://" + r.Host + "/" + TenantID
	return reply{status: http.StatusOK, body: map[string]string{
		"issuer": base + "/v2.0", "authorization_endpoint": base + "/oauth2/v2.0/authorize", "token_endpoint": base + "/oauth2/v2.0/token",
	}}
}

func (s *Sim) signIn(r request) reply {
	switch {
	case r.names[0] != TenantID:
		return noSuchTenant
	case r.PostFormValue("client_id") != ClientID:
		return entraError(http.StatusBadRequest, "AADSTS700016", "The application was not found in the tenant.")
	case r.PostFormValue("grant_type") != "client_credentials" || r.PostFormValue("client_assertion_type") != "urn:ietf:params:oauth:client-assertion-type:jwt-bearer":
		return entraError(http.StatusUnauthorized, "AADSTS7000216", "A client assertion is required.")
	case s.issued[r.PostFormValue("client_assertion")] != "RS256 api://AzureADTokenExchange":
		return entraError(http.StatusBadRequest, "AADSTS70021", "No federated credential matches the assertion.")
	case !slices.Contains(strings.Fields(r.PostFormValue("scope")), "https://"+r.Host+"/.default"):
		return entraError(http.StatusBadRequest, "AADSTS70011", "The scope is not valid.")
	}
	return reply{status: http.StatusOK, body: struct {
		Type      string `json:"token_type"`
		Token     string `json:"access_token"`
		ExpiresIn int    `json:"expires_in"`
	}{"Bearer", s.issue(accessToken), 3599}}
}
