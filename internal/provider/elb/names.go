package elb

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"path"
	"regexp"
	"strings"

	"canarysync/internal/core/lb"
)

// Names are how a route finds its groups again, so nothing in this file may change between versions.
const (
	maxName     = 32
	placeLength = 6
	shapeLength = 4
)

var notInNames = regexp.MustCompile(`[^A-Za-z0-9]+`)

// digest returns n lower-case letters and digits that stand for the parts.
func digest(n int, parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return strings.ToLower(base32.HexEncoding.EncodeToString(sum[:])[:n])
}

// placeHash stands for this route on this listener.
func (sp spec) placeHash() string { return digest(placeLength, sp.route.Name, sp.entry.Key()) }

// namePrefix is shared by every group ever created for a side, whatever its shape.
func (sp spec) namePrefix(side lb.Side) string {
	const room = maxName - len("-green-") - placeLength - shapeLength
	stem := strings.TrimLeft(notInNames.ReplaceAllString(sp.route.Name, "-"), "-")
	stem = strings.TrimRight(stem[:min(len(stem), room)], "-")
	return cmp.Or(stem, "route") + "-" + string(side) + "-" + sp.placeHash()
}

func (sp spec) groupName(side lb.Side, sh shape) string {
	return sp.namePrefix(side) + digest(shapeLength, sh.Protocol, sh.Version, sh.TargetType, sh.AddressType, sh.VPC)
}

// sideByName reports whether a group's name is one that this route gives on this listener.
func (sp spec) sideByName(name string) (lb.Side, bool) {
	for _, side := range []lb.Side{lb.Blue, lb.Green} {
		if rest, ok := strings.CutPrefix(name, sp.namePrefix(side)); ok && len(rest) == shapeLength {
			return side, true
		}
	}
	return "", false
}

// parkedHost matches no real request: .invalid is reserved, and never resolves.
func (sp spec) parkedHost() string { return sp.placeHash() + ".canarysync.invalid" }

// nameInARN reads NAME from ...:targetgroup/NAME/ID.
func nameInARN(arn string) string { return path.Base(path.Dir(arn)) }
