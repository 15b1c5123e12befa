// axios exports these parts without types.
declare module "axios/lib/adapters/http.js" {
  import type { AxiosRequestConfig, AxiosResponse } from "axios";

  export default function httpAdapter(config: AxiosRequestConfig): Promise<AxiosResponse>;
}

declare module "axios/unsafe/helpers/proxyFromEnv.js" {
  export function getProxyForUrl(url: string): string;
}

declare module "axios/unsafe/helpers/shouldBypassProxy.js" {
  export default function shouldBypassProxy(url: string): boolean;
}
