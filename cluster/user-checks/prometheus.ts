// An instant query, which passes if it has a result and every value in that is 1.
import { isMap, parseIfJson, valueAt } from "../json";
import type { Attempt, PrometheusCheck } from "./check";
import { get, isSuccess } from "./http";

const maxMebibytes = 16;
const seriesShown = 3;

type Quote = Attempt["quote"];

function queryUrl({ url, query }: PrometheusCheck): string {
  const full = new URL(url);
  full.pathname = full.pathname.replace(/(\/api\/v1(\/query)?)?\/*$/, "/api/v1/query");
  full.searchParams.set("query", query);
  return full.href;
}

/** A sample is its time and its value as text. A native histogram has none. */
function valueOf(series: unknown): number | undefined {
  const sample = valueAt(series, ["value"]);
  return Array.isArray(sample) && typeof sample[1] === "string"
    ? Number(sample[1].replace("Inf", "Infinity"))
    : undefined;
}

function describeSeries(series: unknown, quote: Quote): string {
  const metric = valueAt(series, ["metric"]);
  const { __name__: name, ...labels } = isMap(metric) ? metric : {};
  const pairs = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(value)}`);
  const selector = `${typeof name === "string" ? name : ""}${pairs.length > 0 ? `{${pairs.join(", ")}}` : ""}`;
  return `${quote(selector) || "the result"} is ${valueOf(series) ?? "no number"}`;
}

function faultInResult(data: unknown, quote: Quote): string | undefined {
  const [type, result] = [valueAt(data, ["resultType"]), valueAt(data, ["result"])];
  if (type !== "vector" && type !== "scalar") return "the query's result is neither an instant vector nor a scalar";
  const all: unknown[] = type === "scalar" ? [{ value: result }] : Array.isArray(result) ? result : [];
  if (all.length === 0) return "the query's result is empty";
  const failing = all.filter((series) => valueOf(series) !== 1);
  if (failing.length === 0) return undefined;
  const shown = failing
    .slice(0, seriesShown)
    .map((series) => describeSeries(series, quote))
    .join("; ");
  if (all.length === 1) return `${shown}, not 1`;
  return `not 1 in ${failing.length} of ${all.length} series: ${shown}${failing.length > seriesShown ? "; …" : ""}`;
}

/** A warning may mean that series are missing. Some versions put mere hints among the warnings. */
function warningIn(answer: unknown): string | undefined {
  const warnings = valueAt(answer, ["warnings"]);
  return (Array.isArray(warnings) ? warnings.map(String) : []).find((text) => !text.startsWith("PromQL info"));
}

export async function tryPrometheus(check: PrometheusCheck, attempt: Attempt): Promise<string | undefined> {
  const quote: Quote = (text) => attempt.quote(text).split("\n", 1).join("");
  const { status, body } = await get({ ...check, url: queryUrl(check) }, maxMebibytes * 1024 * 1024, attempt);
  if (!body) return `the answer is larger than ${maxMebibytes} MiB`;
  const answer = parseIfJson(body.toString());
  const error = valueAt(answer, ["error"]);
  if (typeof error === "string" && error !== "") return `the server answered ${status}: ${quote(error)}`;
  if (!isSuccess(status)) return `the server answered ${status}`;
  if (valueAt(answer, ["status"]) !== "success") return "the answer is not that of Prometheus's API";
  const warning = warningIn(answer);
  if (warning !== undefined) return `the result may be incomplete: ${quote(warning)}`;
  return faultInResult(valueAt(answer, ["data"]), quote);
}
