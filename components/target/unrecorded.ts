/**
 * Carries a component's arguments to `initialize()`. Newer engines save a component's arguments in state and show
 * them in diffs; these may hold a key, and a private field is invisible to the SDK.
 */
export class Unrecorded<T> {
  readonly #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }
}
