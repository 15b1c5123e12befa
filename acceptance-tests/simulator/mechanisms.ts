// The engine's safety mechanisms, each as the edit that removes it. The simulator must notice every removal.

/** Entries that share a name are applied together. */
export interface Mechanism {
  name: string;
  /** Under connector/src. */
  file: string;
  find: string;
  replace: string;
}

export const MECHANISMS: Mechanism[] = [];
