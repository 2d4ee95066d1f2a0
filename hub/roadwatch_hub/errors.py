"""Why a request is refused. A route answers with the status, and a command exits 2."""

from roadwatch.errors import InputError


class RequestError(InputError):
    status = 400


class LoginError(RequestError):
    status = 401


class ForbiddenError(RequestError):
    status = 403


class NotFoundError(RequestError):
    status = 404


class ConflictError(RequestError):
    status = 409


class TooLargeError(RequestError):
    status = 413


class TooManyError(RequestError):
    status = 429


class UnavailableError(RequestError):
    status = 503
