import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
  afterRun,
  bare,
  checked,
  type Cluster,
  contiv,
  foreignSecret,
  given,
  issuedPair,
  ownSecret,
  planned,
  rsaPair,
  showing,
  stepsOf,
} from "../../support/contiv";

const [mine, another] = [rsaPair(), rsaPair()];
const renewal = ["secret", "roll contiv-netmaster"];
const withForeign = (pair = mine) => showing(bare(), { secret: foreignSecret(pair) });

function setDate(date: string) {
  vi.setSystemTime(date);
  onTestFinished(() => void vi.useRealTimers());
}

describe("one that Weft issues", () => {
  function issuedIn2030(settings: object = {}): Cluster {
    setDate("2030-01-01T00:00:00Z");
    return afterRun(contiv(settings));
  }

  test("names the control planes", () => {
    setDate("2030-01-01T00:00:00Z");
    expect(planned(contiv()).certificate).toEqual({
      source: "issued",
      identity: "issued until 2031-01-01T00:00:00Z",
      due: true,
      validDays: 365,
      dnsNames: ["cp1", "cp2"],
      ipAddresses: ["192.0.2.1", "192.0.2.2"],
    });
  });

  test.each<[object, string, string[]]>([
    [{}, "2030-11-25", []],
    [{}, "2030-11-27", renewal],
    [{}, "2032-01-01", renewal],
    [{ renewDays: 100 }, "2030-10-01", renewal],
    [{ validDays: 1 }, "2030-01-01T17:00:00Z", []],
    [{ validDays: 1 }, "2030-01-01T19:00:00Z", renewal],
  ])("with %j, at %s, has due: %j", (proxy, date, steps) => {
    const cluster = issuedIn2030({ proxy });
    setDate(date);
    expect(stepsOf(planned(contiv({ proxy }), cluster))).toEqual(steps);
  });

  test("keeps its key over a renewal, and is then left alone", () => {
    const cluster = issuedIn2030();
    setDate("2030-12-01");
    const { plugin, notices } = checked(contiv(), cluster);
    expect(plugin.certificate).toMatchObject({ key: issuedPair.key, identity: "issued until 2031-12-01T00:00:00Z" });
    expect(notices).toContain("expires on 2031-01-01, and is renewed for 365 days");
    expect(notices).not.toContain("new key");
    expect(stepsOf(planned(contiv(), afterRun(contiv(), cluster)))).toEqual([]);
  });

  test("is issued again if its Secret is deleted, with a warning of the new key", () => {
    const cluster = showing(issuedIn2030(), { secret: "absent" });
    setDate("2030-01-02");
    const { plugin, notices } = checked(contiv(), cluster);
    expect(stepsOf(plugin)).toEqual(renewal);
    expect(notices).toContain("The auth proxy gets a new key");
  });

  test("keeps the key of a given one that the stack has dropped", () => {
    const { certificate } = planned(contiv(), afterRun(contiv(given(mine))));
    expect(certificate).toMatchObject({ source: "issued", due: true, key: mine.key });
  });
});

describe("one that is given", () => {
  test("is written once", () => {
    expect(planned(contiv(given(mine))).certificate).toMatchObject({ source: "given", due: true, ...mine });
    expect(stepsOf(planned(contiv(given(mine)), afterRun(contiv(given(mine)))))).toEqual([]);
  });

  test.each([
    ["an issued one", {}],
    ["another", given(another)],
  ])("replaces %s, with a warning of the new key", (_, before) => {
    const { plugin, notices } = checked(contiv(given(mine)), afterRun(contiv(before)));
    expect(stepsOf(plugin)).toEqual(renewal);
    expect(notices).toContain("The auth proxy gets a new key");
  });

  test("is written again if its Secret is deleted", () => {
    const cluster = showing(afterRun(contiv(given(mine))), { secret: "absent" });
    expect(stepsOf(planned(contiv(given(mine)), cluster))).toEqual(["secret"]);
  });

  test("brings a warning when it is about to expire", () => {
    expect(checked(contiv(given(rsaPair(5)))).notices).toContain("Weft does not renew it");
    expect(checked(contiv(given(mine))).notices).not.toContain("Weft does not renew it");
  });
});

describe("a Secret that is not from Weft", () => {
  test("is kept, even when it is about to expire", () => {
    const { plugin, notices } = checked(contiv(), withForeign(rsaPair(5)));
    expect(plugin.certificate.source).toBe("kept");
    expect(notices).toMatch(/is not from Weft, and is kept.*Weft does not renew it/s);
  });

  test("restarts the proxy when its owner renews it", () => {
    const cluster = afterRun(contiv(), withForeign());
    expect(stepsOf(planned(contiv(), cluster))).toEqual([]);
    const renewed = showing(cluster, { secret: foreignSecret(another) });
    expect(stepsOf(planned(contiv(), renewed))).toEqual(["roll contiv-netmaster"]);
  });

  test("includes one of Weft's into which someone has put their own pair", () => {
    const cluster = afterRun();
    const secret = { ...(cluster.contiv?.secret as object), ...foreignSecret(mine) };
    expect(planned(contiv(), showing(cluster, { secret })).certificate.source).toBe("kept");
  });

  test("is not overwritten by a given one", () => {
    expect(checked(contiv(given(another)), withForeign()).refusal).toContain("does not overwrite");
    expect(planned(contiv(given(mine)), withForeign()).certificate.source).toBe("kept");
  });

  test.each([
    ["no data", {}],
    ["the key of another certificate", foreignSecret({ cert: mine.cert, key: another.key })],
  ])("is refused with %s", (_, secret) => {
    expect(checked(contiv(), showing(bare(), { secret })).refusal).toContain("no tls.crt and tls.key that belong");
  });
});

test.each<[string, object, () => Cluster]>([
  ["issued", {}, bare],
  ["given", given(mine), bare],
  ["kept", {}, withForeign],
])("credentials that may not read Secrets come to the same plan for one that is %s", (source, settings, before) => {
  const cluster = afterRun(contiv(settings), before());
  const { identity } = planned(contiv(settings), cluster).certificate;
  const { plugin, problems, notices } = checked(contiv(settings), showing(cluster, { secret: "forbidden" }));
  expect([problems, stepsOf(plugin), plugin.certificate]).toMatchObject([[], [], { source, identity }]);
  expect(notices).toContain("Not checked: Secret kube-system/contiv-proxy-server-certs");
  expect(notices).not.toContain("new key");
});

test("a certificate that a failed rollout has left in the Secret is replaced by the one that the stack has", () => {
  const left = { secret: ownSecret(rsaPair()) };
  for (const args of [contiv(), contiv(given(rsaPair()))]) {
    expect(planned(args, showing(afterRun(args), left)).certificate).toMatchObject({ due: true });
  }
});
