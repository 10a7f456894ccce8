// Made by generate.py from Kubewright's Python types. Do not edit.
import { constructFor, RoleTarget, toJson } from '../base.js';
import type { Props, Resource, ToJson } from '../base.js';
import type * as types from './types.js';

export {
  type Condition,
  toJson_Condition,
  type S3SecretKeyRef,
  toJson_S3SecretKeyRef,
  type S3StoreSpec,
  toJson_S3StoreSpec,
  type S3StoreStatus,
  toJson_S3StoreStatus,
  type SecretKeyRef,
  toJson_SecretKeyRef,
  type SecretReference,
  toJson_SecretReference,
} from './types.js';

export type S3StoreProps = Props<types.S3StoreSpec>;
export const toJson_S3StoreProps: ToJson<S3StoreProps> = toJson;
export type S3StoreResource = Resource<types.S3StoreSpec, types.S3StoreStatus>;
export type S3StoreStatusCondition = types.Condition;

/** An S3 bucket that holds backups. Emits `kind: S3Store`. */
export class S3Store extends constructFor<types.S3StoreSpec>('eevee.bot/v1', 'S3Store') {}

export const details = {
  name: 'S3Store',
  plural: 's3stores',
  group: 'eevee.bot',
  version: 'v1',
  scope: 'Namespaced',
  shortName: 's3store',
};

export class ApiResource extends RoleTarget {
  readonly apiGroup = details.group;
  readonly resourceType = details.plural;
}
