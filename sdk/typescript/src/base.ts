import { ApiObject, type ApiObjectMetadata, type GroupVersionKind } from 'cdk8s';
import type { Construct } from 'constructs';

export type Json = Record<string, unknown>;

/** Turns a value into plain JSON, without its undefined fields. */
export type ToJson<T> = (value: T | undefined) => Json | undefined;

export function toJson(value: object | undefined): Json | undefined {
  return value && JSON.parse(JSON.stringify(value));
}

/** What a construct is made from. The spec may be left out if it has no required field. */
export type Props<Spec> = { readonly metadata?: ApiObjectMetadata } & ({} extends Spec
  ? { readonly spec?: Spec }
  : { readonly spec: Spec });

/** A resource as the API server returns it. */
export interface Resource<Spec, Status> {
  apiVersion?: string;
  kind?: string;
  metadata?: ApiObjectMetadata & {
    uid?: string;
    resourceVersion?: string;
    generation?: number;
    creationTimestamp?: string | Date;
    deletionTimestamp?: string | Date;
  };
  spec: Spec;
  status: Status;
}

export interface ConstructClass<Spec> {
  new (scope: Construct, id: string, props: Props<Spec>): ApiObject;
  readonly GVK: GroupVersionKind;
  /** The resource as plain JSON, outside any chart. */
  manifest(props: Props<Spec>): Json;
}

/** The base of the construct that emits this kind. */
export function constructFor<Spec>(apiVersion: string, kind: string): ConstructClass<Spec> {
  return class extends ApiObject {
    static readonly GVK = { apiVersion, kind };

    static manifest(props: Props<Spec>): Json {
      return { apiVersion, kind, ...toJson(props) };
    }

    constructor(scope: Construct, id: string, props: Props<Spec>) {
      super(scope, id, { ...props, apiVersion, kind });
    }
  };
}

/** Names a resource in a Role of cdk8s-plus. */
export abstract class RoleTarget {
  abstract readonly apiGroup: string;
  abstract readonly resourceType: string;

  asApiResource(): this {
    return this;
  }

  asNonApiResource(): undefined {
    return undefined;
  }
}
