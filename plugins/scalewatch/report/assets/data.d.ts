// What the scripts read: the data files, as report/pages/ writes them, and the address.

declare const Plotly: any;

type State = Record<string, any> & {
  testbed: string[];
  variant: string[];
  placements: string[];
  hide: string[];
};
